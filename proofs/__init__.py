"""Bisection, fix proofs, claim matrices and the rewrite gate."""
