"""The model behind FirmClassifier: one curve per column, blended from several fits."""
