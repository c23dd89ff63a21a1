const VERTEX = `#version 300 es
  uniform mat4 view;
  layout(location = 0) in vec3 position;
  layout(location = 1) in vec4 colour;
  out vec3 place, tint;
  void main() {
    place = (view * vec4(position, 1)).xyz;
    tint = colour.rgb;
    gl_Position = vec4(place * vec3(0.5625, -1, 0.02), 1);
  }`;

const FRAGMENT = `#version 300 es
  precision highp float;
  in vec3 place, tint;
  out vec4 pixel;
  void main() {
    float facing = abs(dot(normalize(cross(dFdx(place), dFdy(place))), normalize(vec3(0.3, 0.4, 1))));
    pixel = vec4(mix(tint, vec3(1), 0.2) * (0.35 + 0.65 * facing), 1);
  }`;

/** A mesh that turns under the pointer. It starts as the scene's first camera saw it. */
export class MeshView {
  constructor(canvas) {
    const gl = (this.gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true }));
    if (!gl) {
      canvas.replaceWith("This browser has no WebGL 2.");
      return;
    }
    const program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    gl.useProgram(program);
    gl.enable(gl.DEPTH_TEST);
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    [0, 1].forEach((attribute) => gl.enableVertexAttribArray(attribute));
    this.viewUniform = gl.getUniformLocation(program, "view");
    this.clear();
    canvas.onpointermove = ({ buttons, movementX, movementY }) => {
      if (buttons) this.move(new DOMMatrix().rotate(movementY / 2, -movementX / 2, 0));
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.move(new DOMMatrix().scale3d(event.deltaY < 0 ? 1.15 : 1 / 1.15));
    };
  }

  clear() {
    [this.corners, this.view] = [0, new DOMMatrix()];
    this.move(this.view);
  }

  show(content) {
    const { gl } = this;
    if (!gl) return;
    const count = new Uint32Array(content, 0, 1)[0], triangles = new Uint32Array(content, 4 + 16 * count);
    gl.bufferData(gl.ARRAY_BUFFER, new Uint8Array(content, 4, 16 * count), gl.STATIC_DRAW);
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, triangles, gl.STATIC_DRAW);
    gl.vertexAttribPointer(0, 3, gl.FLOAT, false, 0, 0);
    gl.vertexAttribPointer(1, 4, gl.UNSIGNED_BYTE, true, 0, 12 * count);
    const centre = [0, 0, 0], positions = new Float32Array(content, 4, 3 * count);
    positions.forEach((value, at) => (centre[at % 3] += value / count));
    const spread = Math.sqrt(positions.reduce((sum, value, at) => sum + (value - centre[at % 3]) ** 2, 0) / count);
    [this.corners, this.view] = [triangles.length, new DOMMatrix().translate(...centre.map((value) => -value))];
    this.move(new DOMMatrix().scale3d(1 / spread));
  }

  move(change) {
    const { gl } = this;
    if (!gl) return;
    this.view = change.multiply(this.view);
    cancelAnimationFrame(this.pending);
    this.pending = requestAnimationFrame(() => {
      gl.uniformMatrix4fv(this.viewUniform, false, this.view.toFloat32Array());
      gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
      if (this.corners) gl.drawElements(gl.TRIANGLES, this.corners, gl.UNSIGNED_INT, 0);
    });
  }
}
