"""The rules of writes. Each reads a `State`, refuses or gives `Effects`, and stores nothing.

The database is one `State`, and a preview's copy of the cluster is another, so both follow the same rules.
"""
