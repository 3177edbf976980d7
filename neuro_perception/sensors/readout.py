"""The part of a calibrated sensor that a driver reads out."""

from neuro_perception.errors import InputError
from neuro_perception.sensors.camera import Camera


def read_out(camera: Camera, roi: tuple[int, int, int, int], binning: tuple[int, int]) -> Camera:
    """The camera of the delivered image.

    As in `CameraInfo`, `roi` is x, y, width and height in unbinned pixels, all zero for the full
    frame, and a binning of 0 means 1.
    """
    if any(roi):
        try:
            camera = camera.cropped(*roi)
        except InputError as error:
            raise InputError(f"the camera's roi is unusable: {error}") from None
    across, down = binning[0] or 1, binning[1] or 1
    if (across, down) == (1, 1):
        return camera
    width, height = camera.width // across, camera.height // down
    if width < 1 or height < 1:
        raise InputError(
            f"a binning of {across}x{down} does not fit the {camera.width}x{camera.height} image"
        )
    # Pixels left over at the edges fill no bin, and must not change the scale.
    return camera.cropped(0, 0, width * across, height * down).resized(width, height)
