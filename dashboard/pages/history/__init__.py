"""Any page as of a past moment, and the pages that tell what happened."""
