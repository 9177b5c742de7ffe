with Ada.Text_IO;
with Parcels; use Parcels;

procedure Main is
   Gift : constant Parcel := (Air, 4, "Oslo", 61);
begin
   Ada.Text_IO.Put_Line (Natural'Image (Postage (Gift)));
end Main;
