"""The intermediate representation: immutable SSA on arrays whose sizes may be symbolic."""
