"""What each variant of a finding did on each version."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
