import pytest
from PIL import Image

import llamacpp_ext as lx
from llamacpp_ext._generation.images import load_images


def test_one_or_several_images_or_paths(tmp_path):
    image, path = Image.new("L", (3, 2), 7), tmp_path / "grey.png"
    image.save(path)
    for images, count in [(None, 0), (image, 1), (path, 1), (str(path), 1), ((image, path), 2)]:
        assert [each.getpixel((0, 0)) for each in load_images(images, "llamacpp")] == [(7, 7, 7)] * count


def test_photos_are_turned_upright_and_clear_backgrounds_white(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (3, 2)).save(tmp_path / "photo.jpg", exif=exif)
    photo, clear = load_images([tmp_path / "photo.jpg", Image.new("RGBA", (1, 1))], "llamacpp")
    assert photo.size == (2, 3)
    assert clear.getpixel((0, 0)) == (255, 255, 255)


def test_errors_name_the_image(tmp_path):
    (tmp_path / "text.png").write_text("not an image")
    for name in ("text.png", "absent.png"):
        with pytest.raises(lx.BackendError, match=rf"images\[0\].*{name}"):
            load_images(tmp_path / name, "llamacpp")
    with pytest.raises(TypeError, match=r"images\[1\].*int"):
        load_images([Image.new("L", (1, 1)), 5], "llamacpp")
