import pytest
from matplotlib import figure


@pytest.fixture
def ax():
    drawing = figure.Figure(figsize=(3, 2))
    yield drawing.subplots()
    drawing.draw_without_rendering()
