carina_program(carina-vela carina_client carina_display)
