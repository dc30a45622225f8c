"""Where an arm's tool and links are, for given joint positions."""
