"""Adapting experts to a camera: its capture conditions, synthetic faces in them, and transfer learning."""
