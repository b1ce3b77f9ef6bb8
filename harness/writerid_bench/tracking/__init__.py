"""Results mirrored into MLflow. No other package imports MLflow."""
