/** What the pointer does on a picture or on the mesh. Places are in the element's own pixels. */

const ZOOM_PER_PIXEL = 0.002; // of the wheel's travel
const PIXELS_PER_LINE = 40;
const MIN_DRAG_PIXELS = 3; // a shorter drag is a click

/**
 * Call `zoom(place, factor)` for the wheel, `reset()` for a double click, and `hover(place)`, with null on leaving.
 * `grab(place, event)` starts a drag, and returns the function that follows it.
 */
export function listenToGestures(surface, { zoom, grab, reset, hover = () => {} }) {
  const placeOf = ({ clientX, clientY }) => {
    const { left, top } = surface.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  };
  let press = null; // while a button is down: its event, its place, and once it is a drag, the function that follows it

  const onWheel = (event) => {
    event.preventDefault();
    const travel = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_LINE ? PIXELS_PER_LINE : 1);
    zoom(placeOf(event), Math.exp(-ZOOM_PER_PIXEL * travel));
  };
  surface.addEventListener("wheel", onWheel, { passive: false });

  surface.onpointerdown = (event) => (press = { event, place: placeOf(event), follow: null });
  surface.onpointermove = (event) => {
    const place = placeOf(event);
    if (!event.buttons) press = null;
    const distance = press ? Math.hypot(place.x - press.place.x, place.y - press.place.y) : 0;
    if (distance >= MIN_DRAG_PIXELS && !press.follow) {
      surface.setPointerCapture(event.pointerId);
      press.follow = grab(press.place, press.event);
    }
    press?.follow?.(place);
    hover(place);
  };
  surface.onpointerup = () => (press = null);
  surface.onpointerleave = () => hover(null);
  surface.ondblclick = reset;
  surface.oncontextmenu = (event) => event.preventDefault();
}

/** Wrap `draw` so that it runs at most once for each refresh of the screen. */
export function oncePerRefresh(draw) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      draw();
    });
  };
}
