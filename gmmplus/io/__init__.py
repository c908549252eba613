"""What gmmplus reads and stores: configs, and the formats of finished runs."""
