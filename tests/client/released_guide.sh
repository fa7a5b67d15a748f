#!/usr/bin/env bash
# The commands of the guide of the release at commit e17da1a. Users have copied them, so they must keep working unchanged.
set -e

carina example -o model.tflite
carina inspect model.tflite
carina sweep model.tflite --max-latency 5ms --max-sram 256KiB

carina compile model.tflite -o model_npu.tflite --board openmv-hp --arena-cache-size 256KiB --layers
carina verify model.tflite model_npu.tflite
carina inspect model_npu.tflite --board openmv-hp

head -c $((96 * 96 * 3)) /dev/urandom > image.bin
carina compile model.tflite --board openmv-hp --header network.h --test-input image.bin

cat > models.txt <<'END'
model.tflite -o out/hp.tflite --board openmv-hp --max-latency 10ms --report out/hp.json
model.tflite -o out/he.tflite --board openmv-he --max-flash 1MiB
END
carina batch models.txt --max-cpu-ops 0 --junit results.xml

carina compile model.tflite --board openmv-hp --report main.json --quiet
carina diff main.json out/hp.json --threshold 2% --markdown > comment.md
