"""Video and DICOM files, written by their own libraries."""

from fractions import Fraction

import av
import numpy as np
from pydicom import Dataset, encaps, uid


def save_video(path, frames, codec="libx264", layout="yuv420p", rotation=0, stamps=None, sound=False, **tags):
    with av.open(path, "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream(codec, 30, {"crf": "10"} if codec == "libx264" else {})
        stream.height, stream.width = frames.shape[1:3]
        stream.pix_fmt = layout
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        colours = {f"dst_{name}": value for name, value in tags.items() if name.startswith("color")}
        if rotation:
            stream.set_display_rotation(rotation)
        if sound:
            audio = container.add_stream("aac", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 1024), "f4"), "fltp", "mono")
            silence.sample_rate = 8000
            container.mux(audio.encode(silence) + audio.encode())
        given = (("gray", "gray16le"), ("rgb24", "rgb48le"))[frames.ndim - 3][frames.itemsize - 1]
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), given)
            frame = frame.reformat(format=layout, **colours)
            frame.pts = number if stamps is None else stamps[number]
            frame.time_base = Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def load_video(path, layout="rgb24"):
    with av.open(path) as container:
        return np.array([frame.to_ndarray(format=layout) for frame in container.decode(video=0)])


def save_dicom(path, pixels, look="MONOCHROME2", series=1, bits=12, codec=None, **tags):
    """``codec`` is a transfer syntax and a function that encodes a frame for it."""
    dataset = Dataset()
    dataset.set_pixel_data(pixels, look, bits)
    dataset.SOPClassUID = uid.CTImageStorage
    dataset.SeriesInstanceUID = f"1.2.3.{series}"
    if codec:
        dataset.file_meta.TransferSyntaxUID, encode = codec
        dataset.PixelData = encaps.encapsulate([bytes(encode(pixels))])
    dataset.update({"SeriesNumber": series, **tags})
    dataset.save_as(path, enforce_file_format=True)
    return path
