"""Fragmented MP4, as HLS has it: a header, and fragments that keep the stream's clock."""

import io
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import av

from seesay.broadcast.sound import Sound
from seesay.broadcast.timeline import TICKS_A_SECOND

# Apple's players take H.265 only as hvc1.
SAMPLE_ENTRIES = {"h264": "avc1", "hevc": "hvc1"}
AAC_LC = "mp4a.40.2"
OPTIONS = {
    "movflags": "frag_custom+empty_moov+default_base_moof+frag_discont+skip_trailer",
    "use_editlist": "0",
    "avoid_negative_ts": "disabled",
    "write_btrt": "0",
    "video_track_timescale": str(TICKS_A_SECOND),
}


def codec_of(track: Any) -> str:
    return str(track.codec_context.codec.canonical_name) if track.codec_context else "an unknown codec"


def muxed(
    video: Any,
    parameter_sets: bytes | None,
    pictures: Sequence[av.Packet],
    sound: Sound,
    frames: Sequence[av.Packet],
    number: int,
) -> tuple[bytes, bytes]:
    """The header and one fragment."""
    file = io.BytesIO()
    with av.open(file, "w", "mp4", container_options=OPTIONS | {"fragment_index": str(number)}) as output:
        copy = output.add_stream_from_template(video, opaque=True, width=video.width, height=video.height)
        copy.codec_context.codec_tag, copy.codec_context.extradata = SAMPLE_ENTRIES[codec_of(video)], parameter_sets
        audio = output.add_stream("aac", sound.rate, layout=sound.layout)
        for track, packets in ((copy, pictures), (audio, frames)):
            for packet in packets:
                packet.stream = track
                with suppress(av.InvalidDataError):  # a damaged packet costs only itself
                    output.mux(packet)
    data, at = file.getvalue(), 0
    while data[at + 4 : at + 8] in (b"ftyp", b"moov"):
        at += int.from_bytes(data[at : at + 4])
    return data[:at], data[at:]


def codecs_in(header: bytes) -> str:
    """As RFC 6381 and ISO/IEC 14496-15, Annex E, name them."""
    if record := header.partition(b"avcC")[2]:
        return f"avc1.{record[1:4].hex()},{AAC_LC}"
    record = header.partition(b"hvcC")[2].ljust(13, b"\x00")
    profile = f"{('', 'A', 'B', 'C')[record[1] >> 6]}{record[1] & 0x1F}"
    compatibility = int(f"{int.from_bytes(record[2:6]):032b}"[::-1], 2)
    level = f"{'LH'[record[1] >> 5 & 1]}{record[12]}"
    constraints = "".join(f".{flags:02X}" for flags in record[6:12].rstrip(b"\x00"))
    return f"hvc1.{profile}.{compatibility:X}.{level}{constraints},{AAC_LC}"
