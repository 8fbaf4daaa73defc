"""Writes the files in `files/` with the libraries that laboratories use: tifffile, h5py, segyio, SciPy and Pillow.

Read rightly, each holds 0, 1, 2 and so on. `tests/cli/formats.rs` has their shapes and axes.
"""

import shutil
import struct
from pathlib import Path

import h5py
import numpy as np
import segyio
import tifffile
from PIL import Image
from scipy.io import wavfile

FILES = Path(__file__).parent / "files"
shutil.rmtree(FILES, ignore_errors=True)


def counting(*shape, dtype="u2"):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def path(name):
    (FILES / name).parent.mkdir(parents=True, exist_ok=True)
    return FILES / name


def tiff(name, values, **options):
    tifffile.imwrite(
        path(name), values, **{"photometric": "minisblack", "metadata": None, "software": False, **options}
    )


def ome(*images, uuid="own"):
    root = f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{uuid}">'
    return f'<?xml version="1.0" encoding="UTF-8"?><!-- Pixels > 0 -->{root}{"".join(images)}</OME>'.encode()


def image(sizes, body="<TiffData/>", order="XYCZT", name="Hot Pixels removed"):
    pixels = f"<Pixels\n Type='uint16' DimensionOrder='{order}' SizeX='5' SizeY='2' {sizes}>{body}</Pixels>"
    return f'<Image Name="{name}">{pixels}</Image>'


PLANES = counting(12, 2, 5)
GREEN = np.outer([0, 1, 0], np.arange(256) * 257).astype("u2")

# OME
scale = 'PhysicalSizeX="125" PhysicalSizeXUnit="nm" PhysicalSizeY="0.25" PhysicalSizeYUnit="&#181;m" PhysicalSizeZ="2"'
scale += ' TimeIncrement="500" TimeIncrementUnit="ms"'
tiff("ome.tif", PLANES, description=ome(image(f'SizeZ="3" SizeC="2" SizeT="2" {scale}', order="XYZCT")))
runs = '<TiffData IFD="8" PlaneCount="4"/><TiffData IFD="0" FirstT="2" PlaneCount="8"/>'
tiff("ome-order.tif", np.roll(PLANES, 8, 0), description=ome(image('SizeZ="1" SizeC="2" SizeT="6"', runs)))
shown = {"photometric": "palette", "colormap": GREEN}
tiff("ome-green.tif", PLANES.astype("u1"), description=ome(image('SizeZ="1" SizeC="1" SizeT="12"')), **shown)
tiff("ome-aborted.tif", PLANES[:11], description=ome(image('SizeZ="1" SizeC="2" SizeT="50"')))
with tifffile.TiffWriter(path("ome-positions.tif"), ome=True) as writer:
    for name, values in (("A1", counting(6, 3, 5) + 1), ("B2", PLANES)):
        writer.write(values, metadata={"axes": "TYX", "Name": name})
names = ["a_c0.ome.tif", "a_c1.ome.tif"]
runs = "".join(
    f'<TiffData IFD="{t}" FirstT="{t}" FirstC="{c}"><UUID FileName="{name}">urn:uuid:{c}</UUID></TiffData>'
    for c, name in enumerate(names)
    for t in range(6)
)
elsewhere = f'<BinaryOnly MetadataFile="{names[1]}" UUID="urn:uuid:1"/>'
for c, xml in enumerate((elsewhere, image('SizeZ="1" SizeC="2" SizeT="6"', runs))):
    tiff(f"ome-channels/{names[c]}", PLANES[c::2], description=ome(xml, uuid=c))

# Micro-Manager: OME's description and then ImageJ's, and pixels per centimetre.
per_centimetre = {"resolution": (80_000, 40_000), "resolutionunit": 3}
imagej = "ImageJ=1.53c\nchannels=2\nslices=3\nframes=2\norder=zct\nunit=um\nspacing=2\nfinterval=0.5\n"
tiff("micro-manager-imagej.tif", PLANES, description=imagej, **per_centimetre)
runs = "".join(f'<TiffData IFD="{11 - i}" FirstC="{i % 2}" FirstT="{i // 2}"/>' for i in range(12))
with tifffile.TiffWriter(path("micro-manager.tif")) as writer:
    both = {
        "description": ome(image('SizeZ="1" SizeC="2" SizeT="6"', runs)),
        "extratags": [(271, "s", 0, imagej, True)],
    }
    writer.write(PLANES[::-1], metadata=None, software=False, **both, **per_centimetre)
# tifffile writes no second description, so the tag after the first becomes one.
written = path("micro-manager.tif").read_bytes()
path("micro-manager.tif").write_bytes(written.replace(struct.pack("<HH", 271, 2), struct.pack("<HH", 270, 2), 1))

# ScanImage
saved = "SI.hChannels.channelSave = [1;3]\n"
tiff("scanimage.tif", PLANES.astype("i2"), software=saved + "SI.hStackManager.framesPerSlice = Inf\n")
steps = "SI.hStackManager.numSlices = 3\nSI.hStackManager.framesPerSlice = 2\n"
tiff("scanimage-slices.tif", PLANES.astype("i2"), software=saved + steps)
fast = "SI.hFastZ.enable = true\nSI.hFastZ.numFramesPerVolume = 4\nSI.hStackManager.numSlices = 3\n"
fast += "SI.hStackManager.framesPerSlice = 1\nSI.hStackManager.stackZStepSize = 2\n"
fast += "SI.hRoiManager.scanFramePeriod = 0.125\n"
flown = np.pad(PLANES.reshape(2, 6, 2, 5), [(0, 0), (0, 2), (0, 0), (0, 0)]).reshape(16, 2, 5)
tiff("scanimage-flyback.tif", flown.astype("i2"), software=saved + fast, **per_centimetre)
tiff("scanimage-3.tif", PLANES, description="state.acq.numberOfChannelsSave=3\rstate.acq.numberOfZSlices=1\r")

# ImageJ
stack = "ImageJ=1.53t\nimages=12\nslices=12\n"
tiff("imagej-inverted.tif", PLANES, photometric="miniswhite", description=stack)
tiff("imagej-signed.tif", PLANES + 32768, description=stack + "cf=0\nc0=-32768.0\nc1=1.0\nvunit=Gray Value\n")
tiff("imagej-calibrated.tif", 4 * PLANES + 8, description=stack + "cf=0\nc0=-2.0\nc1=0.25\nvunit=pH\n")
latin = (stack + "unit=µm\nspacing=2000\nzunit=nm\nfinterval=500\ntunit=ms\n").encode("latin-1")
tiff("imagej-latin.tif", PLANES, description=latin, resolution=(8, 4), resolutionunit=1)
tifffile.imwrite(path("imagej-one-directory.tif"), counting(6, 2, 2, 5), imagej=True, truncate=True, byteorder=">")

# tifffile
tiff("one-directory.tif", PLANES, truncate=True, metadata={})
planes = {"photometric": "rgb", "planarconfig": "separate"}
tiff("three-frames.tif", counting(3, 2, 5), metadata={}, **planes)
tiff("four-slices.tif", counting(2, 4, 2, 5), metadata={}, **planes)
tiff("planar-colours.tif", np.moveaxis(counting(2, 5, 3), 2, 0), metadata={"axes": "SYX"}, **planes)
tiff("zstandard.tif", PLANES, compression="zstd", predictor=True)
tiff("two-channels.tif", counting(2, 5, 2), planarconfig="contig", extrasamples=["unspecified"])
tiff("infrared.tif", counting(2, 5, 4), photometric="rgb", extrasamples=["unspecified"])
tiff("alpha.tif", counting(2, 5, 4), photometric="rgb", extrasamples=["unassalpha"])
tiff("white-is-zero.tif", 255 - counting(2, 5, dtype="u1"), photometric="miniswhite")
up = counting(2, 5, 3)
turns = [up, up[:, ::-1], up[::-1, ::-1], up[::-1]]
turns += [turned.swapaxes(0, 1) for turned in turns]
for code, stored in enumerate(turns, 1):
    tiff(f"orientation-{code}.tif", stored, photometric="rgb", extratags=[(274, "H", 1, code, True)])

# HDF5
with h5py.File(path("movie.h5"), "w") as file:
    file.create_dataset("run/movie", data=PLANES.astype(">i2"), chunks=(5, 1, 3), compression="gzip", shuffle=True)
    file["run/clock"], file["run/again"], file["note"] = counting(12, dtype="f8"), file["run"], "a word"
with h5py.File(path("several.h5"), "w", libver="latest") as file:
    growing = {"chunks": (12, 2, 5), "maxshape": (None, 2, 5), "compression": "lzf", "shuffle": True}
    file.create_dataset("lzf", data=PLANES.astype("u4"), **growing)
    file["half"] = PLANES.astype("f2")
with h5py.File(path("roomy.h5"), "w", libver="latest") as file:
    file.create_dataset("movie", data=PLANES, chunks=(1, 2, 5), maxshape=(12, 4, 10))
with h5py.File(path("linked.h5"), "w") as file:
    file["movie"], file["clock"] = h5py.ExternalLink("movie.h5", "/run/movie"), counting(12)
    file["labelled"] = counting(1, 2, 5)
    for axis, label in zip(file["labelled"].dims, "zyx", strict=True):
        axis.label = label
with h5py.File(path("traces.nwb"), "w") as file:
    file["processing/ophys/dff/timestamps"] = counting(40)
    file["processing/ophys/dff/data"] = counting(40, 3, dtype="f4")
    file["processing/ophys/dff"].attrs["neurodata_type"] = "RoiResponseSeries"
with h5py.File(path("vector.mat"), "w", userblock_size=512) as file:
    file["trace"], file["name"] = counting(9, 1, dtype="f8"), counting(30, 1)
    file["trace"].attrs["MATLAB_class"], file["name"].attrs["MATLAB_class"] = np.bytes_("double"), np.bytes_("char")
with path("vector.mat").open("r+b") as file:
    file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
np.savez(path("several.npz"), first=PLANES + 1, second=PLANES)

# SEG-Y
for name, code, dtype, endian, pages in (
    ("ibm", 1, "f4", "big", 0),
    ("ieee", 5, "f4", "little", 1),
    ("short", 3, "i2", "big", 0),
):
    spec = segyio.spec()
    spec.samples, spec.tracecount, spec.format, spec.endian, spec.ext_headers = range(7), 3, code, endian, pages
    with segyio.create(path(f"{name}.sgy"), spec) as file:
        for index, trace in enumerate(counting(3, 7, dtype=dtype)):
            file.header[index], file.trace[index] = {segyio.su.offset: 25 * index, segyio.su.ns: 7}, trace

# WAV, in 128ths
wavfile.write(path("float64.wav"), 8000, counting(2, 9, dtype="f8").T / 128)
wavfile.write(path("8-bit.wav"), 8000, counting(2, 9, dtype="u1").T + 128)
for bits, width in ((24, 4), (20, 3)):
    samples = b"".join(bytes(width - 1) + bytes([value]) for value in counting(2, 9).T.ravel())
    header = struct.pack("<HHIIHHHHI", 0xFFFE, 2, 8000, 16000 * width, 2 * width, 8 * width, 22, bits, 3)
    header += bytes.fromhex("0100000000001000800000aa00389b71")
    body = b"WAVEfmt " + struct.pack("<I", 40) + header + b"data" + struct.pack("<I", len(samples)) + samples
    path(f"{bits}-bit.wav").write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)

# A photograph that was taken upright.
tags = Image.Exif()
tags.update({0x010F: "Maker", 0x0112: 6})
Image.fromarray(counting(8, 16, dtype="u1")).save(path("upright.jpg"), exif=tags, dpi=(300, 150))
