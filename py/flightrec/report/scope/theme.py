"""The scope's colours."""

WINDOW = "#0f1217"
PANEL = "#181c24"
GRID = "#2c333f"
TEXT = "#e3e7ee"
FAINT = "#8b95a7"
WARNING = "#ffb454"
TIMING = "#d9a05b"
BOUNDS = "#e0798b"
LINES = ("#58b2ff", "#5fd6a0", "#c39bff", "#f2d35e", "#5ee0e6", "#ff8f6b", "#b4d95a", "#ff8fd0")

STYLE_SHEET = f"""
QWidget {{ color: {TEXT}; }}
Window, QScrollArea, #stack {{ background: {WINDOW}; border: none; }}
#readout {{ background: {WINDOW}; border: 1px solid {GRID}; padding: 3px; }}
#keys {{ color: {FAINT}; }}
QSlider::groove:horizontal {{ height: 4px; background: {GRID}; }}
QSlider::sub-page:horizontal {{ background: {LINES[0]}; }}
QSlider::handle:horizontal {{
    background: {TEXT}; width: 14px; margin: -5px 0; border-radius: 7px;
}}
"""
