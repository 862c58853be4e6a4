"""From fused ops to loops: what each element is, what is stored where, and in what order."""
