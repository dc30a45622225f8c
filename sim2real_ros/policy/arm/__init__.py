"""Terms and actions in the space of an arm's tool."""
