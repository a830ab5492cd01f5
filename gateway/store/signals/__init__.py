"""What the signals read and write. Nothing on an agent's side of the gateway may import it."""
