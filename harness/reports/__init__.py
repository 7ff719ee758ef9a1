"""Shows journals to people and to other programs. Nothing here touches the network."""
