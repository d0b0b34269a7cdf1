# shellcheck shell=bash disable=SC2034,SC2154
# FFmpeg's shared libraries with their assembly and a few codecs, under its own FATE tests.
packages=(nasm)
sources=(ffmpeg)
isas=(x86_64)

build() {
    [[ -f Makefile ]] || "$src/ffmpeg/configure" --enable-shared --optflags=-O1 \
        --disable-{static,doc,debug,autodetect,everything,network} \
        --enable-{en,de}coder=mpeg4,ffv1,flac,rawvideo,pcm_s16le \
        --enable-{,de}muxer=avi,flac,wav,rawvideo --enable-muxer=framecrc \
        --enable-parser=mpeg4video,flac --enable-protocol=file,pipe --enable-filter=scale,aresample
    make -j"$jobs"
}

observe() {
    local library
    LD_LIBRARY_PATH=$(printf '%s:' "$PWD"/lib*) \
        make -j"$jobs" fate-{vsynth1-ffv1,acodec-flac,libavutil} |
        grep ^TEST | sort
    for library in lib*/lib*.so; do
        exported_symbols "$library"
    done
}
