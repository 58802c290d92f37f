"""These modules verify new repositories, and look after their keys and their credentials."""
