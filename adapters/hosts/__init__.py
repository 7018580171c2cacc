"""Code that runs in a child, on whatever Python its engine needs. It imports nothing from Counterfarm."""
