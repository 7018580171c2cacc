"""What the service should do."""

from collections import Counter


class OutOfStockError(Exception):
    pass


class Model:
    def __init__(self) -> None:
        self.stock: Counter[str] = Counter()
        self.placed: dict[int, tuple[str, int]] = {}
        self.last_id = 0

    def restock(self, sku: str, count: int) -> dict[str, int]:
        self.stock[sku] += count
        return {"count": self.stock[sku]}

    def order(self, sku: str, count: int) -> dict[str, int]:
        if self.stock[sku] < count:
            raise OutOfStockError(sku)
        self.stock[sku] -= count
        self.last_id += 1
        self.placed[self.last_id] = (sku, count)
        return {"id": self.last_id}

    def cancel(self, order_id: int) -> None:
        sku, count = self.placed.pop(order_id)
        self.stock[sku] += count

    def orders(self) -> list[dict[str, object]]:
        return [{"id": key, "sku": sku, "count": count} for key, (sku, count) in self.placed.items()]
