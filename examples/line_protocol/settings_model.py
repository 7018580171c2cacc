"""What the Perl program should do. Its type hints are the whole contract."""


class Model:
    def __init__(self) -> None:
        self.settings: dict[str, str] = {}

    def set(self, name: str, value: str) -> None:
        self.settings[name] = value

    def get(self, name: str) -> str:
        return self.settings.get(name, "default")

    def unset(self, name: str) -> None:
        del self.settings[name]
