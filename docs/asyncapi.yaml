asyncapi: 3.0.0
info:
  title: pickline
  version: 0.1.0
  description: Made by `pickline asyncapi`.
defaultContentType: application/json
channels:
  pick:
    address: pickline/{line}/picker/{picker}/pick
    parameters:
      line:
        description: The config's name.
      picker:
        description: The picker's name.
    messages:
      pick:
        payload:
          description: 'An order to take one piece: its grasp point is at (x_mm, y_mm) at due_unix_ms.'
          properties:
            id:
              description: 'The piece''s id: `<run_id>-<number>`.'
              type: string
            run_id:
              description: 12 hexadecimal digits.
              type: string
            revision:
              description: Among the picks and cancels of one id, the highest wins.
              type: integer
            material:
              type: string
            bin:
              type: integer
            belt_mm:
              type: number
            x_mm:
              type: number
            y_mm:
              type: number
            due_unix_ms:
              type: integer
            expires_unix_ms:
              description: After this the pick is void.
              type: integer
            speed_mm_s:
              type: number
            angle_deg:
              description: 'The direction in which the jaws close, from +x toward +y. It is from 0 up to 180, unless
                the picker''s

                wrist_deg calls for the same direction half a turn on or back.'
              type: number
            opening_mm:
              description: How wide to open the jaws. 0 for a suction cup and for an ejector.
              type: number
            count:
              anyOf:
              - type: integer
              - type: 'null'
              default: null
              description: 'With an encoder: its raw count, unsigned, when the grasp point is at x_mm.'
            pulse:
              anyOf:
              - description: The blast of an ejector row. It begins as the piece's front edge reaches the row.
                properties:
                  first_lane:
                    description: Lanes count from 0, from y = 0.
                    type: integer
                  last_lane:
                    type: integer
                  length_ms:
                    type: number
                  lead_ms:
                    description: 'The valves'' delay: switch them on and off this much earlier.'
                    type: number
                  counts:
                    anyOf:
                    - type: integer
                    - type: 'null'
                    default: null
                    description: 'If given, go by the encoder and not the clock: from the pick''s count, for this
                      many counts. Negative

                      where the encoder counts down.'
                required:
                - first_lane
                - last_lane
                - length_ms
                - lead_ms
                type: object
              - type: 'null'
              default: null
            pose:
              anyOf:
              - description: 'A pick''s places at its due time, in a calibrated picker''s own frame and units.


                  x, y and z are the spot on the belt''s surface under the grasp point. Send the gripper to `grasp`.'
                properties:
                  x:
                    type: number
                  y:
                    type: number
                  z:
                    type: number
                  angle_deg:
                    description: 'The direction in which the jaws close, from the picker''s +x toward its +y. It
                      is within the picker''s

                      wrist_deg, or with no such key from 0 up to 180.'
                    type: number
                  grasp:
                    anyOf:
                    - maxItems: 3
                      minItems: 3
                      items:
                      - type: number
                      - type: number
                      - type: number
                      type: array
                    - type: 'null'
                    default: null
                    description: The grasp point, at its height. It lies on the belt if the piece's height is not
                      known.
                  approach:
                    anyOf:
                    - maxItems: 3
                      minItems: 3
                      items:
                      - type: number
                      - type: number
                      - type: number
                      type: array
                    - type: 'null'
                    default: null
                    description: The point over it from which the gripper goes down.
                  velocity:
                    anyOf:
                    - maxItems: 3
                      minItems: 3
                      items:
                      - type: number
                      - type: number
                      - type: number
                      type: array
                    - type: 'null'
                    default: null
                    description: The belt's, in the picker's units a second.
                required:
                - x
                - y
                - z
                - angle_deg
                type: object
              - type: 'null'
              default: null
            gripper:
              anyOf:
              - enum:
                - jaws
                - suction
                type: string
              - type: 'null'
              default: null
              description: What the grasp point was chosen for.
            grasp_height_mm:
              anyOf:
              - type: number
              - type: 'null'
              default: null
              description: 'Of the grasp point over the belt: the piece''s surface for a suction cup, and halfway
                down for jaws.'
            approach_height_mm:
              anyOf:
              - type: number
              - type: 'null'
              default: null
              description: A height over the belt at which the gripper clears the piece.
            height_mm:
              anyOf:
              - type: number
              - type: 'null'
              default: null
              description: Of the piece's top.
            height_source:
              anyOf:
              - enum:
                - measured
                - default
                type: string
              - type: 'null'
              default: null
              description: '`default` means that the heights are the config''s for this material. Absent if no height
                is known.'
            length_mm:
              anyOf:
              - type: number
              - type: 'null'
              default: null
              description: The piece's extent along the belt.
            width_mm:
              anyOf:
              - type: number
              - type: 'null'
              default: null
              description: The piece's extent across the belt.
            mass_kg:
              anyOf:
              - type: number
              - type: 'null'
              default: null
              description: An estimate, if the config gives the material's weight.
            score:
              anyOf:
              - type: number
              - type: 'null'
              default: null
              description: 'From 0 to 1: how sure the line is of the material.'
          required:
          - id
          - run_id
          - revision
          - material
          - bin
          - belt_mm
          - x_mm
          - y_mm
          - due_unix_ms
          - expires_unix_ms
          - speed_mm_s
          - angle_deg
          - opening_mm
          type: object
  cancel:
    address: pickline/{line}/picker/{picker}/cancel
    parameters:
      line:
        description: The config's name.
      picker:
        description: The picker's name.
    messages:
      cancel:
        payload:
          description: An order that takes a pick back.
          properties:
            id:
              type: string
            run_id:
              type: string
            revision:
              type: integer
            reason:
              type: string
          required:
          - id
          - run_id
          - revision
          - reason
          type: object
  heartbeat:
    address: pickline/{line}/picker/{picker}/heartbeat
    parameters:
      line:
        description: The config's name.
      picker:
        description: The picker's name.
    messages:
      heartbeat:
        payload:
          description: The daemon's sign of life, four times a second. Without it, a picker should drop its picks.
          properties:
            armed:
              type: boolean
            unix_ms:
              type: integer
            sender:
              anyOf:
              - type: string
              - type: 'null'
              default: null
              description: Differs for each start of a daemon.
          required:
          - armed
          - unix_ms
          type: object
  outcome:
    address: pickline/{line}/picker/{picker}/outcome
    parameters:
      line:
        description: The config's name.
      picker:
        description: The picker's name.
    messages:
      outcome:
        payload:
          description: A picker's report of how a pick ended.
          properties:
            id:
              type: string
            result:
              description: '`late` and `cancelled` mean that the picker did not touch the piece.'
              enum:
              - picked
              - missed
              - late
              - cancelled
              type: string
            revision:
              anyOf:
              - type: integer
              - type: 'null'
              default: null
              description: Of the pick or cancel that this answers.
          required:
          - id
          - result
          type: object
  state:
    address: pickline/{line}/picker/{picker}/state
    parameters:
      line:
        description: The config's name.
      picker:
        description: The picker's name.
    messages:
      state:
        payload:
          description: A picker's report of its condition. One that sends it gets picks only while it is ready and
            its clock agrees.
          properties:
            ready:
              type: boolean
            unix_ms:
              anyOf:
              - type: number
              - type: 'null'
              default: null
              description: The picker's clock when it sent this. A last will has none.
            stopped:
              default: false
              description: Its stop input is active. This disarms the whole line, whatever else the message holds
                or lacks.
              type: boolean
            sender:
              anyOf:
              - type: string
              - type: 'null'
              default: null
              description: Any text that differs between robots. It shows at once when two of them use one picker's
                name.
            hears_heartbeat:
              anyOf:
              - type: boolean
              - type: 'null'
              default: null
              description: Whether a heartbeat has reached it in the last second. It shows when the broker passes
                nothing on.
          required:
          - ready
          type: object
  piece:
    address: pickline/{line}/piece
    parameters:
      line:
        description: The config's name.
    messages:
      piece:
        payload:
          properties:
            id:
              type: string
            run_id:
              type: string
            material:
              type: string
            score:
              type: number
            belt_mm:
              type: number
            y_mm:
              type: number
            length_mm:
              type: number
            width_mm:
              type: number
            height_mm:
              anyOf:
              - type: number
              - type: 'null'
            looks:
              type: integer
            time_s:
              type: number
            x_mm:
              type: number
            mass_kg:
              anyOf:
              - type: number
              - type: 'null'
            whole:
              type: boolean
            detected_as:
              anyOf:
              - type: string
              - type: 'null'
            height_source:
              anyOf:
              - enum:
                - measured
                - default
                type: string
              - type: 'null'
            grasp_height_mm:
              anyOf:
              - type: number
              - type: 'null'
            volume_mm3:
              anyOf:
              - type: number
              - type: 'null'
            grasp_mm:
              maxItems: 2
              minItems: 2
              items:
              - type: number
              - type: number
              type: array
            angle_deg:
              type: number
            grip_mm:
              type: number
            area_mm2:
              type: number
            clearance_mm:
              anyOf:
              - type: number
              - type: 'null'
            buried:
              type: boolean
            outline_mm:
              anyOf:
              - items:
                  maxItems: 2
                  minItems: 2
                  items:
                  - type: number
                  - type: number
                  type: array
                type: array
              - type: 'null'
            event:
              const: piece
            unix_ms:
              type: integer
          required:
          - id
          - run_id
          - material
          - score
          - belt_mm
          - y_mm
          - length_mm
          - width_mm
          - height_mm
          - looks
          - time_s
          - x_mm
          - mass_kg
          - whole
          - detected_as
          - height_source
          - grasp_height_mm
          - volume_mm3
          - grasp_mm
          - angle_deg
          - grip_mm
          - area_mm2
          - clearance_mm
          - buried
          - outline_mm
          - event
          - unix_ms
          type: object
  alarm:
    address: pickline/{line}/alarm
    parameters:
      line:
        description: The config's name.
    messages:
      alarm:
        payload:
          description: A problem's beginning or its end.
          properties:
            source:
              type: string
            active:
              type: boolean
            message:
              type: string
            event:
              const: alarm
            unix_ms:
              type: integer
          required:
          - source
          - active
          - message
          - event
          - unix_ms
          type: object
  status:
    address: pickline/{line}/status
    parameters:
      line:
        description: The config's name.
    messages:
      status:
        payload:
          description: Counts are since the daemon's start. pieces = under_way + the sum of the states.
          properties:
            run_id:
              type: string
            model:
              type: string
            known_materials:
              items:
                type: string
              type: array
            armed:
              type: boolean
            held_by:
              anyOf:
              - type: string
              - type: 'null'
            recipe:
              type: string
            recipes:
              items:
                type: string
              type: array
            travel_mm:
              type: number
            total_travel_mm:
              type: number
            speed_mm_s:
              type: number
            coverage:
              type: number
            frames:
              type: integer
            looks:
              type: integer
            pieces:
              type: integer
            under_way:
              type: integer
            materials:
              additionalProperties:
                type: integer
              type: object
            states:
              additionalProperties:
                type: integer
              type: object
            skipped:
              additionalProperties:
                type: integer
              type: object
            returned:
              additionalProperties:
                type: integer
              type: object
            alarms:
              additionalProperties:
                type: string
              type: object
            event:
              const: status
            unix_ms:
              type: integer
          required:
          - run_id
          - model
          - known_materials
          - armed
          - held_by
          - recipe
          - recipes
          - travel_mm
          - total_travel_mm
          - speed_mm_s
          - coverage
          - frames
          - looks
          - pieces
          - under_way
          - materials
          - states
          - skipped
          - returned
          - alarms
          - event
          - unix_ms
          type: object
  available:
    address: pickline/{line}/available
    parameters:
      line:
        description: The config's name.
    messages:
      available:
        payload:
          enum:
          - online
          - offline
          type: string
        contentType: text/plain
  command:
    address: pickline/{line}/command
    parameters:
      line:
        description: The config's name.
    messages:
      command:
        payload:
          additionalProperties: false
          description: Disarming and marking a load always work. Arming and recipes need feed.allow. A retained
            one is ignored.
          properties:
            armed:
              anyOf:
              - type: boolean
              - type: 'null'
              default: null
            recipe:
              anyOf:
              - type: string
              - type: 'null'
              default: null
            load:
              anyOf:
              - additionalProperties: false
                description: Ends the open load or batch, and begins the next. With the ticket of the open load
                  it changes nothing.
                properties:
                  ticket:
                    anyOf:
                    - maxLength: 100
                      minLength: 1
                      type: string
                    - type: 'null'
                    default: null
                    description: The gate's ticket, or any name for a batch. Letter case does not matter.
                  note:
                    anyOf:
                    - maxLength: 200
                      type: string
                    - type: 'null'
                    default: null
                  end:
                    default: false
                    description: If true, the open load ends and none begins.
                    type: boolean
                type: object
              - type: 'null'
              default: null
            expires_unix_ms:
              anyOf:
              - type: number
              - type: 'null'
              default: null
              description: After this it can only disarm. Give it, so that a command which an outage held up does
                nothing else.
          type: object
  encoder:
    address: '{topic}'
    parameters:
      topic:
        description: As in encoder.url.
    messages:
      encoder:
        payload:
          anyOf:
          - description: A reading of the belt's encoder, at least ten times a second.
            properties:
              count:
                type: integer
              clock_ms:
                anyOf:
                - type: number
                - type: 'null'
                default: null
                description: Any steady clock of the sender's, which takes the network's jitter out.
              boot:
                default: 0
                description: Should differ after each reset of the count or the clock.
                type: integer
              stopped:
                default: false
                description: The sender's stop input is active. This disarms the whole line.
                type: boolean
            required:
            - count
            type: object
          - type: integer
operations:
  pick:
    action: send
    channel:
      $ref: '#/channels/pick'
    bindings:
      mqtt:
        qos: 0
        retain: false
  cancel:
    action: send
    channel:
      $ref: '#/channels/cancel'
    bindings:
      mqtt:
        qos: 1
        retain: false
  heartbeat:
    action: send
    channel:
      $ref: '#/channels/heartbeat'
    bindings:
      mqtt:
        qos: 1
        retain: false
  outcome:
    action: receive
    channel:
      $ref: '#/channels/outcome'
    bindings:
      mqtt:
        qos: 1
        retain: false
  state:
    action: receive
    channel:
      $ref: '#/channels/state'
    bindings:
      mqtt:
        qos: 1
        retain: false
  piece:
    action: send
    channel:
      $ref: '#/channels/piece'
    bindings:
      mqtt:
        qos: 1
        retain: false
  alarm:
    action: send
    channel:
      $ref: '#/channels/alarm'
    bindings:
      mqtt:
        qos: 1
        retain: false
  status:
    action: send
    channel:
      $ref: '#/channels/status'
    bindings:
      mqtt:
        qos: 1
        retain: true
  available:
    action: send
    channel:
      $ref: '#/channels/available'
    bindings:
      mqtt:
        qos: 1
        retain: true
  command:
    action: receive
    channel:
      $ref: '#/channels/command'
    bindings:
      mqtt:
        qos: 1
        retain: false
  encoder:
    action: receive
    channel:
      $ref: '#/channels/encoder'
    bindings:
      mqtt:
        qos: 0
        retain: false
