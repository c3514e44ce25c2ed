import pytest

from msdetect.core.classes import crop_classes


@pytest.mark.parametrize(
    ("names", "crop"),
    [
        ("Crop,weed,soil", "Crop"),
        ("corn,Palmer amaranth,broadleaf", "corn"),
        ("烟草,杂草", "烟草"),
        ("milho,erva daninha", "milho"),
        ("healthy,wilted,Weeds", "healthy,wilted"),
        ("weed", "weed"),
    ],
)
def test_the_crop_is_what_is_not_called_a_weed(names, crop):
    assert ",".join(crop_classes(names.split(","))) == crop
