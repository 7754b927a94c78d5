"""External state: how real objects become inputs and guards, and how stores reach them."""
