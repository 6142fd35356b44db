"""What people and programs see. Also the Django project."""

__version__ = "0.1.0"  # here, because a checkout runs without being installed
