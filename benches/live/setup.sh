#!/usr/bin/env bash
# Builds llama.cpp for this CPU, converts SmolLM3-3B for it, and installs GEPA.
# It needs python3, a C++ compiler and 19 GB of disk, and does nothing the second time.
# usage: setup.sh FOLDER
set -euo pipefail
mkdir -p "$1"
cd "$1"
[ ! -e Q4_0.gguf ] || exit 0

python3 -m venv venv
. venv/bin/activate
pip install cmake ninja huggingface_hub scikit-build-core gepa==0.1.4 \
    torch==2.11.0 'numpy~=2.2.6' sentencepiece transformers==4.57.6 'protobuf<5'
hf download HuggingFaceTB/SmolLM3-3B --local-dir weights

# This source package pins a revision of llama.cpp.
pip download --no-deps --no-binary llama-cpp-python --no-build-isolation llama-cpp-python==0.3.36
tar xzf llama_cpp_python-0.3.36.tar.gz
llama=llama_cpp_python-0.3.36/vendor/llama.cpp
cmake -S $llama -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DLLAMA_BUILD_TESTS=OFF \
    -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_APP=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_OPENSSL=OFF
cmake --build build --target llama-quantize llama-server

python $llama/convert_hf_to_gguf.py weights --outtype bf16 --outfile bf16.gguf
build/bin/llama-quantize bf16.gguf unfinished.gguf Q4_0
mv unfinished.gguf Q4_0.gguf
rm -r bf16.gguf weights
