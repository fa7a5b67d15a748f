carina_test(firmware carina_firmware)
