"""Signed evidence, promotion, the ledger and the rollout."""
