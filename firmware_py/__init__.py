"""What runs on the Pi: drivers, acquisition, features, int8 inference and tracking."""
