"""`python -m ontram_tf`, the same as `ontram`."""

from ontram_tf.cli import main

if __name__ == "__main__":
    main()
