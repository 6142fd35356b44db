"""What runs by itself: passes, the Celery task, upkeep, and explaining a mirror."""
