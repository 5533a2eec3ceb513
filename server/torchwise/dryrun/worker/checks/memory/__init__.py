"""The memory that training needs."""
