glassgpu_script_test(dma/command command_test.py)
