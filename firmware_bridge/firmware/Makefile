# Builds the sketch with Debian's gcc-avr, avr-libc and arduino-core-avr. `make flash` needs avrdude too.
BUILD ?= build
PORT ?= /dev/ttyACM0
ARDUINO ?= /usr/share/arduino/hardware/arduino/avr
CORE := $(ARDUINO)/cores/arduino
BOARD := -mmcu=atmega328p -DF_CPU=16000000L -DARDUINO=10807 -Os -flto -ffunction-sections -fdata-sections \
	-I$(CORE) -I$(ARDUINO)/variants/standard
CXX_FLAGS := -std=gnu++11 -fno-exceptions -fno-threadsafe-statics
STRICT := -Wall -Wextra -Werror
OWN := ejectors.ino controller.c frame.c row.c
THEIRS := main.cpp HardwareSerial.cpp HardwareSerial0.cpp Print.cpp abi.cpp hooks.c wiring.c wiring_digital.c
HEADERS := $(wildcard ejectors/*.h)

.PHONY: flash

$(BUILD)/ejectors.hex: $(BUILD)/ejectors.elf
	avr-objcopy -O ihex -R .eeprom $< $@
	avr-size $<

flash: $(BUILD)/ejectors.hex
	avrdude -p atmega328p -c arduino -P $(PORT) -U flash:w:$<:i

$(BUILD)/ejectors.elf: $(OWN:%=$(BUILD)/%.o) $(THEIRS:%=$(BUILD)/%.o)
	avr-gcc $(BOARD) -Wl,--gc-sections $^ -o $@

$(BUILD)/%.ino.o: ejectors/%.ino $(HEADERS) | $(BUILD)
	avr-g++ $(BOARD) $(CXX_FLAGS) $(STRICT) -x c++ -c $< -o $@

$(BUILD)/%.c.o: ejectors/%.c $(HEADERS) | $(BUILD)
	avr-gcc $(BOARD) -O2 -std=c99 $(STRICT) -c $< -o $@

$(BUILD)/%.c.o: $(CORE)/%.c | $(BUILD)
	avr-gcc $(BOARD) -c $< -o $@

$(BUILD)/%.cpp.o: $(CORE)/%.cpp | $(BUILD)
	avr-g++ $(BOARD) $(CXX_FLAGS) -c $< -o $@

$(BUILD):
	mkdir -p $@
