"""Alert rules as operators edit them. The API has its routes with the others."""
