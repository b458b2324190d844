"""llama-bench's loop, with its options and its marks, through the binding."""

import argparse
import os

from llama_cpp import Llama


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-m", dest="model")
    parser.add_argument("-t", dest="threads", type=int)
    parser.add_argument("-p", dest="prompt", type=int)
    parser.add_argument("-n", dest="generated", type=int)
    parser.add_argument("--repetitions", type=int)
    args = parser.parse_args()

    model = Llama(args.model, n_threads=args.threads, n_threads_batch=args.threads, verbose=False)
    marks = int(os.environ["REPETITIONS_FD"])
    os.write(marks, b".")
    for _ in range(args.repetitions):
        os.write(marks, b".")
        model.reset()
        model.eval(list(range(args.prompt)))
        for token in range(args.generated):
            model.eval([token])


if __name__ == "__main__":
    main()
