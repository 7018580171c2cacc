"""A user's git repository, in which a commit can plant any of a few bugs."""

from git_projects import Project

MODEL = """
class Shop:
    def total(self, price: int) -> int:
        return price

    def refund(self, amount: int) -> int:
        return -amount

    def label(self, name: str) -> str:
        return name
"""
BUGS = {
    "total": ("return price", "return abs(price)"),
    "refund": ("return -amount", "return amount"),
    "label": ("return name", "return name + '!'"),
}


class ShopRepository(Project):
    def __init__(self, root):
        super().__init__(root)
        self.plan = {
            "repository": str(root),
            "prepare": "test ! -s broken.txt\ncp source.txt shop.py",
            "reference": "python:model:Shop",
            "targets": ["python:shop:Shop"],
            "seeds": "0..60",
            "bisect": True,
        }

    def change(self, subject, *bugs, builds=True):
        """Commit a shop with exactly these bugs, and return the commit."""
        source = MODEL
        for bug in bugs:
            source = source.replace(*BUGS[bug])
        self.write({"model.py": MODEL, "source.txt": source, "broken.txt": "" if builds else "no"})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")
