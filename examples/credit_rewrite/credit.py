"""A credit line: the old code, a rewrite, and one with a slip in it. The type hints are the contract."""

from typing import Literal

Channel = Literal["branch", "online", "phone"]


class DeclinedError(Exception):
    pass


class Legacy:
    def __init__(self) -> None:
        self._balances: dict[str, int] = {}

    def deposit(self, account: str, cents: int) -> int:
        if cents <= 0:
            raise ValueError("nothing to deposit")
        self._balances[account] = self._balances.get(account, 0) + cents
        return self._balances[account]

    def withdraw(self, account: str, cents: int, channel: Channel, verified: bool) -> dict[str, object]:
        if cents <= 0:
            raise ValueError("nothing to withdraw")
        if not verified and channel != "branch" and cents > 75_000:
            return {"outcome": "held"}
        if cents > self._balances.get(account, 0):
            raise DeclinedError
        self._balances[account] -= cents
        fee = cents * 15 // 1000 if channel == "phone" else 0
        return {"outcome": "paid", "fee": fee}

    def balances(self) -> dict[str, int]:
        return dict(self._balances)


class Rewritten:
    hold_from = 75_001

    def __init__(self) -> None:
        self._ledger: list[tuple[str, int]] = []

    def deposit(self, account: str, cents: int) -> int:
        if cents < 1:
            raise ValueError(cents)
        self._ledger.append((account, cents))
        return self.balances()[account]

    def withdraw(self, account: str, cents: int, channel: Channel, verified: bool) -> dict[str, object]:
        if cents < 1:
            raise ValueError(cents)
        if cents >= self.hold_from and not (verified or channel == "branch"):
            return {"outcome": "held"}
        if self.balances().get(account, 0) < cents:
            raise DeclinedError
        self._ledger.append((account, -cents))
        return {"outcome": "paid", "fee": cents * 3 // 200 if channel == "phone" else 0}

    def balances(self) -> dict[str, int]:
        totals = dict.fromkeys((account for account, _ in self._ledger), 0)
        for account, cents in self._ledger:
            totals[account] += cents
        return totals


class OffByOneCent(Rewritten):
    hold_from = 75_000
