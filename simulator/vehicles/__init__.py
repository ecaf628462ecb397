"""What a vehicle is made of, and what it does to the road and the air."""
