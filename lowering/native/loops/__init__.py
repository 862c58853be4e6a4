"""The loop form: statements over pure terms. Every decision is in it, and no target's syntax."""
