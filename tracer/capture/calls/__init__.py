"""What happens when traced code calls something."""
