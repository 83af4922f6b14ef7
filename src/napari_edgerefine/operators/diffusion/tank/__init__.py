"""Impedance tomography of a round tank, under the complete electrode model."""
