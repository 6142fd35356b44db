"""What people and programs see. Also the Django project."""
