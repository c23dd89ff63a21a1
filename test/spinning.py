import threading
from contextlib import contextmanager


@contextmanager
def spinning(node):
    """Run a node's callbacks on a thread, and destroy the node afterwards."""
    from rclpy.executors import SingleThreadedExecutor

    executor, done = SingleThreadedExecutor(context=node.context), threading.Event()
    executor.add_node(node)

    def spin():
        while not done.is_set():
            executor.spin_once(timeout_sec=0.05)

    thread = threading.Thread(target=spin)
    thread.start()
    yield node
    done.set()
    thread.join()
    executor.shutdown()
    node.destroy_node()
