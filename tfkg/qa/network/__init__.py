"""The parser from questions to layouts, its calibration, and the link predictor."""
