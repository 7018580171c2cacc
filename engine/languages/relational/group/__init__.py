"""Says which bug a relational witness in normal form shows. `identity.py` is the place to start reading."""
