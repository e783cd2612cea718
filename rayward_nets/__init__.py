"""The torch building blocks that Q-networks and reward networks share."""
