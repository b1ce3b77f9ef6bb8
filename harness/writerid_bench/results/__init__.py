"""What a workspace stores."""
