"""The Python system of `calls_vs_hypothesis.py`: a model, and three ways to get it wrong."""


class Model:
    def __init__(self) -> None:
        self.stock: dict[str, int] = {}

    def put(self, sku: str, count: int) -> None:
        self.stock[sku] = count

    def delete(self, sku: str) -> None:
        self.stock.pop(sku, None)

    def move(self, source: str, to: str) -> None:
        count, _ = self.stock[source], self.stock[to]
        self.stock[source] = 0
        self.stock[to] += count

    def get(self, sku: str) -> int | None:
        return self.stock.get(sku)

    def total(self) -> int:
        return sum(self.stock.values())


class StaleCache(Model):
    def __init__(self) -> None:
        super().__init__()
        self.cache: dict[str, int | None] = {}

    def put(self, sku: str, count: int) -> None:
        self.cache.clear()
        super().put(sku, count)

    def move(self, source: str, to: str) -> None:
        self.cache.clear()
        super().move(source, to)

    def get(self, sku: str) -> int | None:
        return self.cache.setdefault(sku, super().get(sku))


class PartialMove(Model):
    def move(self, source: str, to: str) -> None:
        count, self.stock[source] = self.stock[source], 0
        self.stock[to] += count


class Forgetful(Model):
    def put(self, sku: str, count: int) -> None:
        super().put(sku, count)
        if len(self.stock) > 3:
            del self.stock[next(iter(self.stock))]
