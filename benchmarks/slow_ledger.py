"""A system for `farm_faults.py`: slow without using the CPU, with bugs that are met at different rates."""

import time

# Only long traces wait, so that shrinking stays quick.
SLOW_OPERATION = 20
WAIT_SECONDS = 0.4


class Ledger:
    def __init__(self) -> None:
        self._entries: list[int] = []
        self._operations = 0

    def _count(self) -> None:
        self._operations += 1
        if self._operations == SLOW_OPERATION:
            time.sleep(WAIT_SECONDS)

    def post(self, amount: int) -> int:
        self._count()
        self._entries.append(amount)
        return len(self._entries)

    def halve(self, amount: int) -> int:
        self._count()
        return amount // 2

    def fee(self, amount: int, rate: int) -> int:
        self._count()
        return amount + rate

    def cap(self, amount: int, low: int, high: int) -> int:
        self._count()
        return max(low, min(amount, high))


class FaultyLedger(Ledger):
    def _count(self) -> None:
        self._operations += 1

    def halve(self, amount: int) -> int:
        return super().halve(amount) + (amount == -1 and self._operations == 1)

    def fee(self, amount: int, rate: int) -> int:
        return super().fee(amount, rate) + (amount == rate == 1 and self._operations < 4)

    def cap(self, amount: int, low: int, high: int) -> int:
        return super().cap(amount, low, high) + (amount == low == high == 2)
